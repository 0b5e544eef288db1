"""Awkward checkpoints in the current directory, large enough to need threads: digest-samples.py SEED"""
import sys

import h5py
import numpy as np

random = np.random.default_rng(int(sys.argv[1]))


def noise(*shape):
    return random.normal(size=shape) * 10.0 ** random.integers(-9, 12, size=shape)


for index in range(4):
    with h5py.File(f"a-{index // 2:09}-proc{index % 2:06}.h5", "w", track_order=index == 1, libver=("earliest", "latest")[index == 2]) as file:
        for block in (2, 1, 10):
            samples = {f"n{size}": noise(size) for size in (0, 1, 7, 8, 9, 127, 128, 129, 1000, 32768)}
            samples |= {f"r{each}-x": noise(*random.integers(3, 30, size=3)) for each in range(20)}
            samples |= {
                "nan_first": [1, np.nan if block == 1 else 2.0],
                "nan_later": [-block, np.nan if block == 2 else 2.0],
                "infinite": [np.inf, 1],
                "infinities": [np.inf, -np.inf],
                "overflow": [1e200, 5e-324],
                "minus_zero": [-0.0] * 9,
                "ties": [250746534.314453125, 250746534.318359375],
                "scalar": np.int32(block),
                "long": random.integers(-(2**62), 2**62, size=50),
                "byte": random.integers(0, 256, size=50).astype("u1"),
                "flag": [True, False],
                "single": noise(9, 9, 9).astype("f4"),
                "big_endian": noise(9, 9, 9).astype(">f8"),
                "big_endian_enum": np.array([-3, 2], h5py.enum_dtype({"a": -3, "b": 2}, basetype=">i2")),
                "big_endian_long": np.array([-3, 2**40], ">i8"),
                "plane": noise(9, 9),
                "div_B": [np.nan],
                "\uff21": [1.0],
                "\U0001d401": [1.0],
            }
            for variable, data in samples.items():
                file[f"block_{block}-proc-{variable}"] = data
        file.create_dataset("b-p-packed", data=noise(70, 75, 81), chunks=(9, 20, 20), compression="gzip", shuffle=True)
        file["b-p-huge"] = noise(150, 163, 171)
        file["b-p-line"] = noise(600_001)
        file["odd"] = "text"
        file["a-b-group/b-p-inner"] = [1.0]
h5py.File("a-000000001-proc000002.h5", "w").close()
