"""The image's entry point: the command line, leaving no file to root."""

from driftgate.cli.main import main
from driftgate.github.launch import handing_files_back

if __name__ == "__main__":
    with handing_files_back():
        main()
