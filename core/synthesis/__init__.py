"""Synthetic training images: backgrounds, copy-paste augmentation and distractors."""
