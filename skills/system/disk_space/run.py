import asyncio
import shutil
from pathlib import Path


async def run(params, context):
    usage = await asyncio.to_thread(shutil.disk_usage, Path.home())
    return {"used_gb": round(usage.used / 1e9, 1), "free_gb": round(usage.free / 1e9, 1)}
