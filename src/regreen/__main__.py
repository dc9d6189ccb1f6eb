from regreen.cli import main

main()
