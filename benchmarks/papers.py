"""The papers' experiments that `ddcassi benchmark` does not run.

Usage: python benchmarks/papers.py FOLDER [round_trip] [schedules] [interpolation] [demosaicing]
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
import torch

from ddcassi.core import Cube
from ddcassi.reconstruction import cube_paths, demosaic, evaluate, interpolate, simulate_mosaic
from ddcassi.reconstruction.metrics import psnr
from ddcassi.reconstruction.models import load_model, shipped_weights
from ddcassi.reconstruction.spectral_prior.applications import BAYER_NM
from ddcassi.reconstruction.spectral_prior.autoencoder import Autoencoder
from ddcassi.reconstruction.spectral_prior.prior import Prior
from ddcassi.tools.benchmark.quality import solved
from ddcassi.tools.benchmark.settings import centre, shots


@torch.no_grad()
def round_trip(scenes):
    model = load_model(Autoencoder, shipped_weights("spectral-prior"))[0]
    scores = [evaluate(Cube(model(torch.tensor(scene.data)[None])[0].numpy()), scene) for scene in scenes]
    print("Round trip:", ", ".join(f"{each.psnr_db:.1f}" for each in scores))
    print(f"Mean: {np.mean([s.psnr_db for s in scores]):.2f} dB, SSIM {np.mean([s.ssim for s in scores]):.3f}")


def schedules(scenes):
    """Both schedules with and without the α prior, on SS coding of the scenes' 20 px centres laid side by side."""
    crops = [centre(scene, 20).data for scene in scenes]
    quilt = np.block([crops[: len(crops) // 2], crops[len(crops) // 2 : len(crops) // 2 * 2]])
    (shot,) = shots("ss", [Cube(quilt, scenes[0].wavelengths_nm)])
    for method in ("spectral-prior", "spectral-prior", "spectral-prior-paper"):  # the first warms up
        for Prior.tau1 in (0, 0.1):
            began = time.process_time()
            scores = evaluate(solved(method, shot)[0], shot.truth)
            figures = f"{scores.psnr_db:.2f} dB, SSIM {scores.ssim:.3f}, {time.process_time() - began:.2f} core-seconds"
            print(f"{method}, τ₁ = {Prior.tau1}: {figures}", flush=True)


def interpolation(scenes):
    """PSNR over the bands that were not given, on 128 px centres."""
    for given_nm in (np.arange(400.0, 701, 20), np.linspace(400, 700, 8).round(-1), np.array([450.0, 550, 650])):
        scores = []
        for scene in (centre(scene, 128) for scene in scenes):
            few, new = scene.resampled(given_nm), ~np.isin(scene.wavelengths_nm, given_nm)
            cubes = few.resampled(scene.wavelengths_nm), interpolate(few)
            scores.append([psnr(cube.data[new], scene.data[new]) for cube in cubes])
        print("{} bands: linear {:.2f} dB, prior {:.2f} dB".format(len(given_nm), *np.mean(scores, 0)))


def demosaicing(scenes):
    """Against interpolation that is bilinear in space and linear over the bands, on 128 px centres."""
    scores, tent = [], np.array([0.5, 1, 0.5])
    for scene in (centre(scene, 128) for scene in scenes):
        frame = simulate_mosaic(scene)
        planes = np.zeros((4, *frame.shape), np.float32)
        for plane, (row, column) in zip(planes, np.ndindex(2, 2), strict=True):
            plane[row::2, column::2] = frame[row::2, column::2]
        linear = Cube(np.stack([cv2.sepFilter2D(plane, -1, tent, tent) for plane in planes]), np.ravel(BAYER_NM))
        cubes = linear.resampled(scene.wavelengths_nm), demosaic(frame)
        scores.append([psnr(cube.data, scene.data) for cube in cubes])
    print("Demosaicing: linear {:.2f} dB, prior {:.2f} dB".format(*np.mean(scores, 0)))


if __name__ == "__main__":
    experiments = {each.__name__: each for each in (round_trip, schedules, interpolation, demosaicing)}
    cubes = [Cube.load(path) for path in cube_paths(Path(sys.argv[1]))]
    for name in sys.argv[2:] or experiments:
        experiments[name](cubes)
