"""What is particular to the 2019 paper: its classes, and the synthesis of InferConvAI."""
