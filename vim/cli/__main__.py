from vim.cli import main

main(prog_name="superlearner")
