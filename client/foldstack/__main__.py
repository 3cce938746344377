from foldstack.cli import main

main(prog_name="foldstack")
