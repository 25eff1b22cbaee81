"""Commands as the manual gives them."""

import re

from support.command import ROOT


def tar_arguments(direction):
    """Of the backup, for ">", or of the restore, for "<"."""
    manual = (ROOT / "docs" / "deployment.md").read_text()
    return re.search(rf"--entrypoint tar nacrad (.*) {direction} ", manual)[1].split()
