"""Exits 1 unless two safetensors files agree but for rounding. Usage: compare_weights.py A B"""

import sys

import numpy as np

import keel

if __name__ == "__main__":
    found, expected = (keel.load(path) for path in sys.argv[1:])
    if found.keys() != expected.keys():
        sys.exit(f"only one file has {sorted(found.keys() ^ expected.keys())}")
    for name, array in found.items():
        np.testing.assert_allclose(array.numpy(), expected[name].numpy(), rtol=1e-4, atol=1e-5, err_msg=name)
