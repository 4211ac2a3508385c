"""Speed and quality beside the alternatives, each ratio from one run."""
