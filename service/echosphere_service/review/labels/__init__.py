"""Labels as facts about echoes, and the samples that follow from them."""
