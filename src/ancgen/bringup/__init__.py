"""Taking a board from blank flash to a quiet rig, for real or in rehearsal."""
