"""Turns what users give as images and sources into what the library takes."""
