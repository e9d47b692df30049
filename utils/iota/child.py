"""One role under the launcher: `python -P -m utils.iota.child ROLE --task TASK CONFIG`."""

import sys

from utils.iota.commands import role_command
from utils.signals import stop_with_parent

if __name__ == "__main__":
    stop_with_parent()
    sys.exit(role_command(sys.argv.pop(1), supervised=True)())
