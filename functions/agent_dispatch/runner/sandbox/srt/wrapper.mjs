// Keeps srt's proxy running for one session, and wraps each of its commands. A line of JSON in, a line of JSON out.
// srt's own command would start Node.js for each call of git, can open no "public internet", and names no refused host.
import { lookup } from "node:dns/promises";
import { rmSync } from "node:fs";
import { BlockList, isIP } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const { SandboxManager: srt, SandboxRuntimeConfigSchema: schema } = await import(pathToFileURL(process.argv[2]));
// Besides loopback, link-local and this machine's own, which srt refuses by itself.
const PRIVATE = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];
const MOST_REFUSED = 100;
const MOST_TRIES = 10;
const refused = new Set();
let internetIsOpen = false;

// srt checks where a name leads, but not an address that is given as such.
function isPublicName({ host }) {
  const name = URL.canParse(`http://${host}`) ? new URL(`http://${host}`).hostname : "";
  return name !== "" && !isIP(name.replace(/^\[|\]$/g, "")) && !/(^|\.)localhost\.?$/.test(name);
}

// An allowed host may well be a company's own, and stays in reach while other names may not lead to such addresses.
async function privateAddressesOf(hosts) {
  const ranges = new BlockList();
  for (const [address, bits] of PRIVATE.map((range) => range.split("/"))) {
    ranges.addSubnet(address, Number(bits), `ipv${isIP(address)}`);
  }
  const addresses = [];
  for (const host of hosts.filter((each) => !/[*[]/.test(each))) {
    const [name, port] = host.split(":");
    for (const { address, family } of await lookup(name, { all: true }).catch(() => [])) {
      if (ranges.check(address, `ipv${family}`)) {
        addresses.push((family === 6 ? `[${address}]` : address) + (port ? `:${port}` : ""));
      }
    }
  }
  return addresses;
}

// srt gives `which` and its own relay one second each. On a busy machine it then says that they are not there.
async function patiently(action) {
  for (let tries = 1; ; tries++) {
    try {
      return await action();
    } catch (error) {
      if (tries === MOST_TRIES) throw error;
      await setTimeout(100 * tries);
    }
  }
}

async function wrap({ command, filesystem, hosts, internet }) {
  const network = { allowedDomains: hosts, deniedDomains: [] };
  const checked = schema.safeParse({ filesystem, network });
  if (!checked.success) throw new Error(checked.error.issues[0].message);
  if (internet) {
    network.allowedDomains = [...hosts, ...(await privateAddressesOf(hosts))];
    network.deniedResolvedAddresses = PRIVATE;
  }
  internetIsOpen = internet;
  const ask = async (request) => internetIsOpen && isPublicName(request);
  await patiently(() => srt.initialize({ filesystem, network }, ask));
  srt.updateConfig({ filesystem, network });
  srt.cleanupAfterCommand();
  return patiently(() => srt.wrapWithSandbox(command));
}

srt.getSandboxViolationStore().subscribe((violations) => {
  const host = violations.at(-1)?.line.match(/^deny network-outbound (\S+)/)?.[1];
  if (host && refused.size < MOST_REFUSED) refused.add(host);
});
process.stdout.on("error", () => {}); // The session was killed, and the end of the input follows.

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const reply = { id: request.id, refused: [...refused] };
  try {
    if (request.command) reply.wrapped = await wrap(request);
  } catch (error) {
    reply.error = error.message;
  }
  console.log(JSON.stringify(reply));
}
await srt.reset();
rmSync(process.cwd(), { recursive: true, force: true });
process.exit();
