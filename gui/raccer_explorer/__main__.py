import gc


def main() -> None:
    # At the usual threshold, collecting takes a sixth of the time to the first paint.
    gc.set_threshold(50_000)
    from raccer_explorer import cli

    cli.main()


if __name__ == "__main__":
    main()
