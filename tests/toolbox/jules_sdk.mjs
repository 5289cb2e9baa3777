// Google's client, told what to do by test_jules_sdk.py. It prints what it understood as JSON.
import { connect } from "@google/jules-sdk";

const [story, id] = process.argv.slice(2);
const { JULES_API_URL: baseUrl, JULES_API_KEY: apiKey } = process.env;
if (new URL(baseUrl).hostname !== "127.0.0.1") throw new Error("Only the sandbox may be called.");
const config = { pollingIntervalMs: 20, rateLimitRetry: { baseDelayMs: 1, maxRetryTimeMs: 5000 } };
const jules = connect({ apiKey, baseUrl, config });
const source = { github: "acme/app", baseBranch: "main" };

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

const failure = (promise) => promise.then(() => "none", (error) => [error.constructor.name, error.status ?? null]);

const stories = {
  async conversation() {
    const session = await jules.session({ prompt: "Fix it", title: "Login", source, requireApproval: true });
    await session.waitFor("awaitingPlanApproval");
    await session.approve();
    await session.waitFor("awaitingUserFeedback");
    await session.activities.hydrate(); // So that the next reading uses the client's time filter.
    await session.send("Both");
    const outcome = await session.result();
    await session.activities.hydrate();
    const log = await all(session.history());
    return {
      id: session.id,
      pullRequest: outcome.pullRequest.url,
      files: outcome.changeSet().parsed().files.map((file) => file.path),
      kinds: log.map((activity) => activity.type),
      steps: log[0].plan.steps.map((step) => step.title),
      commands: log.flatMap((activity) => activity.artifacts).flatMap((artifact) => artifact.command ?? []),
    };
  },

  async listings() {
    const ids = async (options) => (await jules.sessions({ persist: false, ...options }).all()).map((s) => s.id);
    const before = await ids();
    await jules.session(id).archive();
    const [active, archived] = [await ids(), await ids({ filter: "archived = true" })];
    const { state } = await jules.session(id).info();
    await jules.session(id).unarchive();
    const sources = (await all(jules.sources())).map(({ githubRepo }) => [githubRepo.repo, githubRepo.defaultBranch]);
    return { before, active, archived, state, after: await ids(), sources };
  },

  async refusals() {
    return {
      key: await failure(connect({ apiKey: "wrong", baseUrl, config }).sessions().all()),
      session: await failure(jules.session("1").info()),
      source: await failure(jules.run({ prompt: "Fix it", source: { ...source, github: "acme/other" } })),
    };
  },

  async create() {
    return (await jules.run({ prompt: "Write a poem" })).id;
  },
};

console.log(JSON.stringify(await stories[story]()));
