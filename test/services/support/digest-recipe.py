"""The digest by plain h5py and numpy: digest-recipe.py OUT NGC FILE..."""
import re
import sys

import h5py
import numpy as np

BUFFER = 2**23
np.setbufsize(BUFFER)
np.seterr(all="ignore")
out, ghosts, *paths = sys.argv[1:]
ghosts = int(ghosts)


def pairwise(values):
    """Older numpy adds pairwise only within its buffer, whose size is limited."""
    half = values.size // 16 * 8
    return values.sum() if values.size <= BUFFER else pairwise(values[:half]) + pairwise(values[half:])


def add(totals, key, b):
    a = totals.get(key)
    totals[key] = b if a is None else (a[0] + b[0], min(a[1], b[1]), max(a[2], b[2]), a[3] + b[3], a[4] + b[4])


rows = {}
for path in sorted(paths):
    totals = {}
    with h5py.File(path, "r") as file:
        for name in sorted(file):
            parts = name.split("-", 2)
            if len(parts) < 3 or parts[2].startswith("div_"):
                continue
            dataset = file[name]
            if not isinstance(dataset, h5py.Dataset):
                continue
            cells = np.asarray(dataset[()], dtype=np.float64)
            if cells.ndim == 3 and ghosts:
                cells = cells[ghosts:-ghosts, ghosts:-ghosts, ghosts:-ghosts]
            cells = cells.ravel()
            if cells.size:
                values = cells.min(), cells.max(), pairwise(cells), pairwise(cells * cells)
                add(totals, parts[2], (cells.size, *map(float, values)))
    for variable, total in totals.items():
        add(rows, (re.search(r"-(\d+)-proc\d+\.h5$", path)[1], variable), total)

with open(out, "w", encoding="utf8") as file:
    file.write("# step\tvariable\tcount\tmin\tmax\tsum\tsum_sq\n")
    for key in sorted(rows):
        file.write("%s\t%s\t%d\t%.16e\t%.16e\t%.16e\t%.16e\n" % (*key, *rows[key]))
