"""Questions that models draft from news, and that code and a second model check."""
