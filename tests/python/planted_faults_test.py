import sys
import tempfile
from pathlib import Path
from unittest import mock

from support import ROOT


def test_the_benchmarks_faults_can_be_planted_in_todays_kernels():
    with mock.patch.object(sys, "path", [*sys.path, str(ROOT / "bench")]):
        import mutation
    for subject in (*mutation.SUBJECTS["cpu"], *mutation.SUBJECTS["cuda"]):
        with tempfile.TemporaryDirectory() as folder:
            _, mutants = mutation.plant(subject, 0, Path(folder))
        assert any(mutant.lines for mutant in mutants), subject.name
