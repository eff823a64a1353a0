# A node waits while it has this label.
holdLabel: example.com/do-not-drain
