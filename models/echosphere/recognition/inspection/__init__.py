"""What people ask of a model: what it holds, why it decided, and what a rate would cost."""
