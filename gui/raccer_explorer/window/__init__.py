"""The main window, its dialogs and its life cycle."""
