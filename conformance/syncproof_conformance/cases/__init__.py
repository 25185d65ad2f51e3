"""Small plans with known verdicts. The verdicts are model-labelled from the Vulkan specification."""

from pathlib import Path

from syncproof_model.documents import Case, read


def case_files() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.json"))


def load_cases() -> list[Case]:
    return [read(path, Case) for path in case_files()]
