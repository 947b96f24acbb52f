"""The vocabulary that losses, methods and recipes share."""
