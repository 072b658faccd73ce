"""`python -m retrieval` is the `retrieve` command."""

from retrieval.cli import main

if __name__ == "__main__":
    main()
