"""The factor analysis of Just et al. (2010), shared by a selector and two analyses."""
