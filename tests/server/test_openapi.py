import subprocess
import sys


def test_server_conforms_to_its_openapi_document(strict_server, tmp_path):
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{strict_server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {strict_server.api_key}"),
        *("--checks", "all", "--seed", "1", "--max-examples", "40", "--no-color"),
        *("--generation-database", "none", "--suppress-health-check", "all"),
    ]

    def count_successes(route):
        return strict_server.get_metric("regard_requests_total", route=route, status="200")

    initial_counts = {route: count_successes(route) for route in ("/v1/predict", "/v1/extract")}
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(count_successes(route) - count >= 20 for route, count in initial_counts.items())
