"""Gets dated news articles, and has models write questions from them."""
