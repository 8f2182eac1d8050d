"""What one scan shows by itself: ground, objects, edges and planes, and which of them cannot move."""
