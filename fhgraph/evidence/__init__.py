"""Why a thread got its score."""
