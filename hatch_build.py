"""Builds the recorder into the wheel, or into the checkout for an editable install. The rest installs without it.

SYNCPROOF_PLATFORM=win_amd64 makes the wheel of another platform.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).with_name("tools")))

from syncproof_tools.recorder.build import NotBuilt, build, this_platform
from syncproof_tools.recorder.places import BUILT, FAILURE


class BuildRecorder(BuildHookInterface):
    def initialize(self, version, build_data):
        self.scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            folder = BUILT
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        else:
            folder = Path(self.scratch.name)
            build_data["force_include"][str(folder)] = "syncproof_tools/recorder/built"
        asked = os.environ.get("SYNCPROOF_PLATFORM")
        tag = asked or this_platform()
        try:
            build(tag, folder)
        except NotBuilt as error:
            if asked:
                raise
            (folder / FAILURE).write_text(str(error), encoding="utf-8")
            self.app.display_warning(f"Installing without the recorder: {error}")
        else:
            build_data.update(pure_python=False, tag=f"py3-none-{tag}")

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
