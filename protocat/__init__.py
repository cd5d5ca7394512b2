"""Audio-visual generalised few-shot word recognition.

Nothing is imported here, so that reading a setting or the registry does not load torch.
"""
