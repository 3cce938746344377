"""`blend` puts each test prediction beside its own row's id, wherever that id is to be found."""

import numpy as np
import pandas as pd
import pytest

RANDOM = np.random.default_rng(2)
Y = RANDOM.normal(size=200)
OOF, PREDICTED = Y + RANDOM.normal(size=200), RANDOM.normal(size=40).round(3)
SHUFFLED = RANDOM.permutation(40)
KEYS = pd.DataFrame({"store": np.arange(240) % 10, "week": np.arange(240) // 10})
PAIRS, X = KEYS[200:].reset_index(drop=True), pd.DataFrame({"x": RANDOM.normal(size=40)})
REFS = pd.DataFrame({"ref": [f"R{number}" for number in SHUFFLED]})
JOINED = pd.DataFrame({"Id": PAIRS["store"].astype(str) + "_" + PAIRS["week"].astype(str)})
COUNTED, FILES = pd.DataFrame({"Id": np.arange(40) + 9001}), REFS.add(".jpg").set_axis(["filename"], axis=1)
BARE = pd.DataFrame({"p": PREDICTED})
# The ids that the submission must have, the test predictions, and the host's files.
CASES = {
    "not the first column": (REFS, BARE, {"test": X.join(REFS)}),
    "two features": (PAIRS, PAIRS.join(BARE).iloc[SHUFFLED], {"test": PAIRS}),
    "joined in the sample": (JOINED, BARE, {"test": PAIRS, "sample_submission": JOINED.assign(y=0).iloc[SHUFFLED]}),
    "in the predictions alone": (COUNTED, COUNTED.join(BARE), {"test": X}),
    "file names, with no test file": (FILES, FILES.join(BARE), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_submission_has_the_test_rows_own_ids(case, run, tmp_path):
    ids, predicted, files = CASES[case]
    features = KEYS[:200] if files.get("test") is PAIRS else pd.DataFrame({"x": np.sin(np.arange(200))})
    files = files | {"train": features.assign(y=Y), "p/m_oof": pd.DataFrame({"p": OOF}), "p/m_test": predicted}
    (tmp_path / "p").mkdir()
    for name, frame in files.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    run("blend", "p", "--target", "y", "--effort", "quick", "--to", "out", "--admit", "m")
    submitted = pd.read_csv(tmp_path / "out/submission.csv")
    assert list(submitted) == [*ids, "y"]
    np.testing.assert_allclose(ids.merge(submitted, how="left")["y"], PREDICTED)
