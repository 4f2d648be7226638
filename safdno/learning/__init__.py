"""What the commands that train and use models have in common."""
