"""What an app uses. It loads neither numpy nor the model."""
