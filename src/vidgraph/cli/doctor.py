"""Say what this machine has, and what to do about the rest."""

import argparse

NEEDS: tuple[str, ...] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it in a project's folder to have the project's settings checked too."


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.doctor import examine

    findings = examine()
    for finding in findings:
        print(f"{finding.state:<8}{finding.subject:<13}{finding.detail}")
    return int(any(finding.state == "problem" for finding in findings))
