"""Check this machine's installation, and say how to fix what is missing.

Nothing is installed or downloaded, except the environment that `--device` may need.
"""

import argparse

from vidgraph.errors import VidgraphError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it in a project's folder to have the project's settings checked too."
    parser.add_argument(
        "--device",
        choices=("cuda", "cpu"),
        help="run a self-test of a few minutes instead: compare training, decoding and extraction "
        "on this device with the CPU, using tiny random networks, and measure its speed",
    )


def needs(arguments: argparse.Namespace) -> tuple[str, ...]:
    return ("torch",) if arguments.device else ()


def main(arguments: argparse.Namespace) -> int:
    # `vidgraph --help` imports this file, so what is slow waits until it is used.
    if arguments.device:
        try:
            from vidgraph.selftest.run import print_self_test
            from vidgraph.system.devices import choose_device
        except ModuleNotFoundError as error:
            raise VidgraphError(f"No check can run without {error.name}. Install it.") from error
        return int(not print_self_test(choose_device(arguments.device)))

    from vidgraph.project.diagnosis import diagnose

    findings = list(diagnose())
    for state, subject, detail in findings:
        print(f"{state:<8}{subject:<13}{detail}")
    return int(any(state == "problem" for state, _, _ in findings))
