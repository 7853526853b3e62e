from packhorse.cli.main import main

main(prog_name="packhorse")
