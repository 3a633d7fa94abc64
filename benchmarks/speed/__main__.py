"""Measure the library's speed, and print the tables of docs/speed.md.

python -m benchmarks.speed                    # everything but Stan and the largest fit
python -m benchmarks.speed fits stan --seeds 5
"""

import argparse
import secrets

from threadpoolctl import threadpool_limits

from benchmarks.speed import commands, fits, gradients, scaling, stan, workflow

SECTIONS = {
    "gradients": gradients.features,
    "shapes": gradients.shapes,
    "fits": fits.main_models,
    "features": fits.features,
    "samplers": fits.samplers,
    "cores": fits.cores,
    "scaling": scaling.tenfold,
    "workflow": workflow.steps,
    "commands": commands.cold_and_warm,
    "stan": stan.against_ours,
    "largest": scaling.largest,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, default=list(SECTIONS)[:-2])
    parser.add_argument("--seeds", type=int, default=5, help="how many fits go into a median")
    parser.add_argument("--first-seed", type=int, default=secrets.randbits(16), help="by default, a new one")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print(f"Seeds {seeds[0]} to {seeds[-1]}")
    for name in options.sections:
        with threadpool_limits(1):
            table = SECTIONS[name](seeds)
        print(f"\n## {name}\n{table.to_string(float_format='{:,.4g}'.format, na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
