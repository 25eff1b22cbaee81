"""What training and evaluation tell people and programs. No report in a bundle names a patient."""
