"""What sharing weights costs and saves: the floor under the loss, and the number of parameters."""
