"""All that is particular to the two papers: their studies, claims, quoted figures and charts."""
