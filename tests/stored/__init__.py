"""Files that released versions wrote, in a folder for each commit, and the script behind them."""
