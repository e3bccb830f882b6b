apiVersion: v2
name: dashboards
description: A small chart for the guide in clusters.md
version: 1.0.0
