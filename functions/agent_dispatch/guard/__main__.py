"""`python -m agent_dispatch.guard`: checks `config/` with nothing installed."""

import sys

from agent_dispatch.guard.files import check_shipped

if findings := check_shipped():
    print("\n".join(map(str, findings)), file=sys.stderr)
    sys.exit(2)
print("The wiring, the providers and the shipped policies agree.")
