"""What every feature stands on: the stage, jobs, controls and dialogs."""
