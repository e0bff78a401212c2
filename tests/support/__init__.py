"""What tests share: the rig, the fakes, fixtures and builders."""
