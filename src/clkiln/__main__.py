from clkiln.cli.main import main

main()
