"""Text, LaTeX, plots and progress bars, made from plain records."""
