"""What an operator does by hand: retry, cancel, pause, resume, retire a lane, back up, restore, open a campaign."""
