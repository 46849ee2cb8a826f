"""Makes the tables beside this file. Run it with pylance 13.0.0."""

import shutil
from datetime import timedelta
from pathlib import Path

import lance
import pyarrow as pa


def make(name: str, change: str, stable: bool, clean: bool = False) -> None:
    path = Path(__file__).parent / f"{name}.lance"
    shutil.rmtree(path, ignore_errors=True)
    rows = pa.table({"id": range(6), "v": ["elm", "oak", "ash"] * 2, "w": range(6)})
    dataset = lance.write_dataset(rows, path, max_rows_per_file=2, enable_stable_row_ids=stable)
    dataset.create_scalar_index("v", "BTREE", name="v_idx")
    if change == "append":
        dataset.insert(rows)
    elif change == "move":
        dataset.update({"v": "'yew'"}, "id IN (2, 3, 4)")
    else:
        patch = dataset.merge_insert("id").when_matched_update_all().write_mode("rewrite_columns")
        patch.execute(pa.table({"id": [2], "v": ["yew"]}))
    lance.dataset(path).optimize.optimize_indices(num_indices_to_merge=0)
    if clean:
        lance.dataset(path).cleanup_old_versions(timedelta(0), delete_unverified=True)
    shutil.rmtree(path / "data")


make("appended", "append", stable=True)
make("moved", "move", stable=True)
make("moved-cleaned", "move", stable=True, clean=True)
make("patched", "patch", stable=False)
make("patched-cleaned", "patch", stable=False, clean=True)
