"""This workflow turns a pipeline that was fitted elsewhere into a bundle."""
