"""Audio decoding, preprocessing, speech detection, segmentation and augmentation."""
