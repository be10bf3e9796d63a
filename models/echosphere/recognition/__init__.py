"""Recognition with one sphere per class and aspect frame."""
