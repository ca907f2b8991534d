from wordvane.cli.main import main

main()
