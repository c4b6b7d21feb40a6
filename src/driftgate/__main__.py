from driftgate.cli.main import main

main()
