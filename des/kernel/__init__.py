"""The compiled sharing kernel, which plays programs of steps on shared links and servers."""
